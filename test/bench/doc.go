// Package bench measures the built kbal binary on large generated clusters, as
// a whole process with reading and printing. It holds benchmarks only: run
// them with "make bench".
package bench
