//! One task, from the command line to an exit code.
