package coord

// Limits. Input past one is refused at once with [ErrInvalid].
const (
	// MaxName is the longest name, config key or instance ID, in bytes.
	MaxName = 512
	// MaxValue is the largest value, item or instance in bytes, and the most
	// that the values of one Apply may add up to.
	MaxValue = 512 << 10
	// MaxOps is the most operations in one Apply.
	MaxOps = 100
	// MaxLocks is the most names in one call of Client.Locks.
	MaxLocks = 50
	// MaxPriority bounds [Priority] on both sides of zero.
	MaxPriority = 1000
	// MaxBlock is the largest argument of [Block].
	MaxBlock = 1_000_000_000
)
