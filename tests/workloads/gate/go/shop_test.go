// Five steps of equal cost. The one that SLOW names does 30% more work.
package shop

import (
	"os"
	"testing"
)

func parse(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum = (sum*31 + i) % 1000003
	}
	return sum
}

func price(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum = (sum*37 + i) % 1000003
	}
	return sum
}

func tax(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum = (sum*41 + i) % 1000003
	}
	return sum
}

func render(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum = (sum*43 + i) % 1000003
	}
	return sum
}

func sign(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum = (sum*47 + i) % 1000003
	}
	return sum
}

func TestOrders(t *testing.T) {
	steps := map[string]func(int) int{"parse": parse, "price": price, "tax": tax, "render": render, "sign": sign}
	for order := 0; order < 100; order++ {
		for name, step := range steps {
			rounds := 800_000
			if name == os.Getenv("SLOW") {
				rounds = rounds * 13 / 10
			}
			if step(rounds) < 0 {
				t.Fatal(name)
			}
		}
	}
}
