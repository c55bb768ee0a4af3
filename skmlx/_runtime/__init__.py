"""What any program needs: compilation, threads, memory, checks, messages and whole files."""
