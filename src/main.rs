fn main() -> std::process::ExitCode {
    firstlook::cli::main()
}
