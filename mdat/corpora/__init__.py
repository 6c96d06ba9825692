"""The benchmarks' files, the generated sample, tokens, word vectors and published figures."""
