package main

// dieIfInterrupted has no signal to die by here.
func dieIfInterrupted(int) {}
