use std::process::ExitCode;

/// A review makes many small allocations, which take a tenth of its time with glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::io::Result<ExitCode> {
    podfit::cli::main()
}
