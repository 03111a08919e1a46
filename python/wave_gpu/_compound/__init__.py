"""Arrays of vectors, matrices, complex numbers and structs, which are made of arrays of numbers."""
