package sender

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzEveryLineGivesAnEventOrIsRefusedByItsNumber(f *testing.F) {
	for _, input := range []string{
		"{\"body\":\"a\"}\r\n \n{\"key\":\"k\",\"body\":{}}", "\uFEFF{\"body\":1}\r{", "\xFF\xFE{\x00}\x00\n\x00",
		`{"body":"","key":"` + strings.Repeat("k", maxKey+1) + `"}`,
	} {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		number := 1
		for e, err := range (Options{Format: JSON}).events(strings.NewReader(input), maxLine) {
			if err != nil && !strings.Contains(err.Error(), fmt.Sprintf("line %d:", number)) || err == nil && e.number != number {
				t.Fatalf("line %d came as line %d, with %v", number, e.number, err)
			}
			number++
		}
	})
}
