//! Keeps a static executable from loading the machine's name service modules.
//!
//! glibc loads each module that `/etc/nsswitch.conf` names, and with it the machine's own C library.
//! Two C libraries in one process can crash it.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
}

/// Call it before any thread starts.
pub fn use_only_built_in_sources() {
    for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both strings end in NUL and live for ever, and no lookup is under way.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}
