fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |variable, wanted| std::env::var(variable).is_ok_and(|value| value == wanted);
    // Windows gives the main thread 1 MiB, which the daemon's futures overflow. This is what the others give.
    if is("CARGO_CFG_TARGET_ENV", "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
    // Relocating an unoptimised build takes most of its start, and the tests start it tens of thousands of times.
    if is("PROFILE", "debug") && is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
