//! Links the executable so that it starts quickly: statically, and with its relocations packed.
//!
//! `-C target-feature=+crt-static` would do the first, but a package cannot set that flag for
//! `cargo install --git`, and it fails where the C library has no static archive. Set
//! `AUTOHAND_LINK` to `static` or `dynamic` to insist on one way.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

/// Each library that Rust's standard library links, with the archives that stand in for it.
const ARCHIVES: [(&str, &[&str]); 7] = [
    ("c", &["libc.a", "libgcc_eh.a", "libgcc.a"]),
    ("dl", &["libdl.a"]),
    ("gcc_s", &["libgcc_eh.a", "libgcc.a"]),
    ("m", &["libm.a"]),
    ("pthread", &["libpthread.a"]),
    ("rt", &["librt.a"]),
    ("util", &["libutil.a"]),
];
/// The first glibc that unpacks relocations. It also has name lookup built in.
const LEAST_GLIBC: (u32, u32) = (2, 36);

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=AUTOHAND_LINK");
    println!("cargo::rustc-check-cfg=cfg(static_glibc)");
    let wanted = env::var("AUTOHAND_LINK").unwrap_or_default();
    if !["", "static", "dynamic"].contains(&wanted.as_str()) {
        println!("cargo::error=AUTOHAND_LINK must be `static` or `dynamic`");
    }

    let is_recent = is_for_recent_glibc();
    if is_recent {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    if is_recent && wanted != "dynamic" && write_stand_ins(&out)? {
        println!("cargo::rustc-link-arg-bins=-static-pie");
        println!("cargo::rustc-link-arg-bins=-L{}", out.display());
        println!("cargo::rustc-cfg=static_glibc");
    } else if wanted == "static" {
        println!("cargo::error=a static build needs glibc 2.36 or later, with its libc.a");
    }
    Ok(())
}

/// Writes a linker script in place of each shared library. `false` if an archive is missing.
fn write_stand_ins(folder: &Path) -> io::Result<bool> {
    // The start-up code of a static executable whose address is randomised.
    if locate("rcrt1.o").is_none() {
        return Ok(false);
    }
    for (library, archives) in ARCHIVES {
        let paths: Option<Vec<_>> = archives.iter().map(|archive| locate(archive)).collect();
        let Some(paths) = paths else { return Ok(false) };
        let script = format!("GROUP(\"{}\")\n", paths.join("\" \""));
        fs::write(folder.join(format!("lib{library}.a")), script)?;
    }
    Ok(true)
}

/// The C compiler answers with the bare name if it has no such file.
fn locate(file: &str) -> Option<String> {
    output("cc", &format!("-print-file-name={file}")).filter(|path| path.starts_with('/'))
}

fn is_for_recent_glibc() -> bool {
    let target = env::var("TARGET").unwrap_or_default();
    let is_for_this_machine = env::var("HOST").is_ok_and(|host| host == target);
    is_for_this_machine && target.ends_with("-linux-gnu") && glibc() >= Some(LEAST_GLIBC)
}

fn glibc() -> Option<(u32, u32)> {
    let text = output("getconf", "GNU_LIBC_VERSION")?;
    let mut numbers = text.strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn output(program: &str, argument: &str) -> Option<String> {
    let output = Command::new(program).arg(argument).output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}
