fn main() -> std::process::ExitCode {
    jackline::main(jackline::catalog())
}
