//! Links the executable so that it starts quickly: statically, with its relocations packed, and
//! with the code that every command runs in one place. Each is left out where it cannot be had.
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
/// The standard library uses it only if something else has linked it in, and otherwise starts
/// each process with a `fork` of the whole daemon.
const QUICK_SPAWN: &str = "posix_spawn_file_actions_addchdir_np";
/// `scripts/hot-functions` writes it.
const HOT_FUNCTIONS: &str = "src/hot-functions.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={HOT_FUNCTIONS}");
    println!("cargo::rerun-if-env-changed=AUTOHAND_LINK");
    println!("cargo::rustc-check-cfg=cfg(static_glibc)");
    let wanted = variable("AUTOHAND_LINK");
    if !["", "static", "dynamic"].contains(&wanted.as_str()) {
        println!("cargo::error=AUTOHAND_LINK must be `static` or `dynamic`");
    }

    let mut is_static = false;
    if is_for_recent_glibc() {
        let folder = PathBuf::from(variable("OUT_DIR"));
        let mut linker = Linker { folder: folder.clone(), options: Vec::new() };
        linker.try_options(&["-Wl,-z,pack-relative-relocs"])?;
        if wanted != "dynamic"
            && let Some(stand_ins) = write_stand_ins(&folder)?
        {
            let stand_ins = stand_ins.to_string_lossy();
            is_static =
                linker.try_options(&["-static-pie", "-L", &stand_ins, "-u", QUICK_SPAWN])?;
        }
        if variable("PROFILE") == "release" {
            linker.try_options(&["-T", &write_order(&folder)?.to_string_lossy()])?;
        }
        for option in linker.options {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
    if is_static {
        println!("cargo::rustc-cfg=static_glibc");
    } else if wanted == "static" {
        println!("cargo::error=a static build needs glibc 2.36 or later, with its libc.a");
    }
    Ok(())
}

/// Collects the options that this machine's linker takes.
struct Linker {
    folder: PathBuf,
    options: Vec<String>,
}

impl Linker {
    /// Keeps them if an empty program links and runs with them.
    fn try_options(&mut self, options: &[&str]) -> io::Result<bool> {
        let mut all = self.options.clone();
        all.extend(options.iter().map(|option| (*option).to_owned()));
        let source = self.folder.join("probe.rs");
        let program = self.folder.join("probe");
        fs::write(&source, "fn main() {}")?;

        let mut rustc = Command::new(variable("RUSTC"));
        rustc.arg(&source).arg("-o").arg(&program);
        rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.args(all.iter().map(|option| format!("-Clink-arg={option}")));
        let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
        let works = succeeds(&mut rustc) && succeeds(&mut Command::new(program));
        if works {
            self.options = all;
        }
        Ok(works)
    }
}

/// Returns a folder that has a linker script in place of each shared library, unless an archive is
/// missing.
fn write_stand_ins(parent: &Path) -> io::Result<Option<PathBuf>> {
    let folder = parent.join("static");
    fs::create_dir_all(&folder)?;
    for (library, archives) in ARCHIVES {
        let paths: Option<Vec<_>> = archives.iter().map(|archive| locate(archive)).collect();
        let Some(paths) = paths else { return Ok(None) };
        let script = format!("GROUP(\"{}\")", paths.join("\" \""));
        fs::write(folder.join(format!("lib{library}.a")), script)?;
    }
    Ok(Some(folder))
}

/// The C compiler answers with the bare name if it has no such file.
fn locate(file: &str) -> Option<String> {
    output("cc", &format!("-print-file-name={file}")).filter(|path| path.starts_with('/'))
}

/// Returns a linker script that puts each paragraph's functions together, so that a process has
/// fewer pages to map. A name that no longer exists does no harm.
fn write_order(folder: &Path) -> io::Result<PathBuf> {
    let mut script = "SECTIONS { .text.start : {\n".to_owned();
    for paragraph in fs::read_to_string(HOT_FUNCTIONS)?.split_terminator("\n\n") {
        let sections: Vec<_> =
            paragraph.lines().map(|name| format!(".text.{name} .text.unlikely.{name}")).collect();
        script += &format!("*({})\n", sections.join(" "));
    }
    let path = folder.join("order.ld");
    fs::write(&path, script + "} } INSERT BEFORE .text")?;
    Ok(path)
}

fn is_for_recent_glibc() -> bool {
    let target = variable("TARGET");
    target == variable("HOST") && target.ends_with("-linux-gnu") && glibc() >= Some(LEAST_GLIBC)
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

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
