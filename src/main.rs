//! The `firndb` program.

fn main() -> std::process::ExitCode {
    firndb::cli::main()
}
