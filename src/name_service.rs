//! Keeps a static executable from loading the machine's name service modules.
//!
//! glibc loads each module that `/etc/nsswitch.conf` names, and with it the machine's own C library.
//! Two C libraries in one process can crash it.

/// Call it before the first lookup of a host or a user.
#[cfg(static_glibc)]
#[allow(unsafe_code)]
pub fn prepare() {
    use std::{
        ffi::{c_char, c_int},
        sync::Once,
    };

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }

    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
            // SAFETY: both strings end in NUL and live for ever, and no lookup is under way.
            unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
        }
    });
}

#[cfg(not(static_glibc))]
pub fn prepare() {}
