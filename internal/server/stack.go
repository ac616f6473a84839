package server

// growStack gives a request's new goroutine at once the stack that decoding it will need. Go would
// double the stack two or three times on the way down, and copy dozens of frames each time.
//
//go:noinline
func growStack() {
	var frame [9 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
