"""What every layer may use: extras, checks of arguments, progress, threads and the C library."""
