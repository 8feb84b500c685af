package breaker

const (
	// hangsToOpen in a row open a breaker, unless it has some tolerance.
	hangsToOpen = 3
	// Each hang between successes adds tolerancePerHang, up to maxTolerance, and each
	// success keeps toleranceKept of the sum. So it follows the share of calls that hang.
	tolerancePerHang = 4
	maxTolerance     = 60
	toleranceKept    = 0.9
)

// tolerance is how many more hangs in a row it takes to open a breaker. Where some calls
// hang and others succeed, as when one shard is stuck, runs of hangs come by chance.
type tolerance float64

func (t tolerance) extra() int { return int(t) }

// established reports whether it rests on more than a couple of hangs.
func (t tolerance) established() bool { return t > 2*tolerancePerHang }

func (t *tolerance) add(hangs int) { *t = min(*t+tolerance(hangs*tolerancePerHang), maxTolerance) }

func (t *tolerance) fade() {
	*t *= toleranceKept
	if *t < 1 {
		*t = 0
	}
}

// outlasted ends the tolerance if a run of hangs is far too long to be chance.
func (t *tolerance) outlasted(hangs int) {
	if hangs >= hangsToOpen+2*t.extra() {
		*t = 0
	}
}
