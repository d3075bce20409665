package loadbalancer_test

import (
	"fmt"

	"github.com/ehbaton/baton/loadbalancer"
)

// Instance b joins a, which owns all four partitions. Nothing moves until b says that it is
// waiting, and b claims only what a has released.
func ExampleDecide() {
	view := loadbalancer.View{
		Instances:  []loadbalancer.Instance{{ID: "a"}, {ID: "b"}},
		Partitions: []loadbalancer.Partition{{ID: "0", Owner: "a"}, {ID: "1", Owner: "a"}, {ID: "2", Owner: "a"}, {ID: "3", Owner: "a"}},
	}
	planOf := func(instance string) loadbalancer.Plan {
		view.Self = instance
		return loadbalancer.Decide(view)
	}
	fmt.Println("b lacks", -planOf("b").Surplus, "and a gives", planOf("a").Give)

	view.Instances[1].State = loadbalancer.Waiting
	fmt.Println("once b is waiting, a gives", planOf("a").Give)

	view.Partitions[2].Owner, view.Partitions[3].Owner = "", ""
	fmt.Println("once they are released, b claims", planOf("b").Claim)
	// Output:
	// b lacks 2 and a gives []
	// once b is waiting, a gives [3 2]
	// once they are released, b claims [2 3]
}

// Partition 0 gets as many events as the other three together, so it gets an instance to itself.
func ExampleAssign() {
	view := loadbalancer.View{
		Instances:  []loadbalancer.Instance{{ID: "a"}, {ID: "b"}},
		Partitions: []loadbalancer.Partition{{ID: "0", Owner: "a"}, {ID: "1", Owner: "a"}, {ID: "2", Owner: "b"}, {ID: "3", Owner: "b"}},
	}
	eventsPerSecond := map[string]float64{"0": 900, "1": 300, "2": 300, "3": 300}
	fmt.Println(loadbalancer.Assign(view, loadbalancer.Loads{Partitions: eventsPerSecond}))
	// Output: map[0:a 1:b 2:b 3:b]
}
