package workpool

// Generic code is compiled in the package that uses it, and can inline a function of a package that
// it does not import only if every package between them has inlined that function too. So each layer
// instantiates the one below. Without that, an item of MapSlice takes a quarter more instructions. The
// linker drops the code.
var (
	_ = NewKeyed[int, func()]
	_ = Go[int]
	_ = Map[int, int]
	_ = MapSlice[int, int]
	_ = Batch[int]
)
