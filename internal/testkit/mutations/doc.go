// Command mutations shows that the tests can fail. It breaks one behaviour at a time, in a build
// overlay that leaves the files alone, and requires the named test to notice. Run it from the root
// of the module, as "make mutations" does. Arguments select the mutations whose names contain one
// of them.
//
// # Rules of safety
//
// A rule of safety is one whose breach could lose or reorder events, repeat them in a deploy, move
// a checkpoint back, give a partition two readers, publish the text of an application's errors, or
// let an operator's command do what it must not. Each is stated in the comments of the package that
// implements it, and has a mutation that quotes a few of those words.
//
// The test that catches such a mutation must be in that same package, so that whoever breaks the
// rule finds out from the nearest tests. Other mutations break rules of progress, or show that the
// simulation's checkers can fail.
//
// # Keeping the mutations current
//
// This package's own tests take a moment. They fail if a mutation's edit no longer matches the
// source, if its test is gone, or if its quote has left the comments. If you reword a rule, update
// the quote. If you change or drop a rule, do the same to its mutations. A new rule of safety needs
// a comment, a test beside it, and a mutation here.
package main
