//! The one executable: the command line, which also knows how to serve.

#[cfg(static_glibc)]
mod name_service;

fn main() -> std::process::ExitCode {
    #[cfg(static_glibc)]
    name_service::use_only_built_in_sources();
    autohand_client::main(autohand_client::Server {
        run_daemon: autohand_daemon::run,
        connect: autohand_daemon::embedded::connect,
        shut_down: autohand_daemon::embedded::shut_down,
    })
}
