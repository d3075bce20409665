package backup

import "errors"

// maxProblems is enough to show a pattern. A file with more is probably the wrong one.
const maxProblems = 10

// problems collects errors until there are too many.
type problems []error

// add reports whether to go on.
func (p *problems) add(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		*p = append(*p, joined.Unwrap()...)
	} else if err != nil {
		*p = append(*p, err)
	}
	return len(*p) <= maxProblems
}

func (p problems) err() error {
	if len(p) > maxProblems {
		p = append(p[:maxProblems], errors.New("there are more problems, and the rest was not checked"))
	}
	return errors.Join(p...)
}
