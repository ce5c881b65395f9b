//! The `firndb` program.

fn main() -> std::process::ExitCode {
    firndb::cli::main(&std::env::args_os().collect::<Vec<_>>()).into()
}
