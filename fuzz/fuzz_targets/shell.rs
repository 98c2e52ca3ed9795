//! Any text is analysed without a panic or a stack overflow. `-timeout` catches what is not linear.

#![no_main]

use syntax::shell::{Start, analyse, calls};

libfuzzer_sys::fuzz_target!(|line: &str| {
    analyse(line, Start { folder: "/w", home: Some("/h"), root: "/w", variable: &|_| None });
    calls(line);
});
