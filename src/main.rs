//! The `firndb` program.

fn main() -> std::process::ExitCode {
    std::env::current_exe().into_iter().for_each(|program| firndb::cli::start_workers_with(vec![program.into()]));
    firndb::cli::main(&std::env::args_os().collect::<Vec<_>>()).into()
}
