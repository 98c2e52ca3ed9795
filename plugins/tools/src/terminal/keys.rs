//! Named keys: what each sends, and what it does to the line being typed.

use kernel::Result;
use kernel::tool::invalid_arguments;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Submit,
    Erase,
    EraseLine,
    Interrupt,
    /// Has its usual meaning only on an empty line.
    Control,
    /// Moves through a menu, or through history and completions.
    Navigate,
    /// Could do anything to a line.
    Edit,
}

pub(super) struct Key {
    pub(super) role: Role,
    pub(super) bytes: Vec<u8>,
}

impl Key {
    /// Full-screen programs often ask for `application_cursor`, which changes the arrows.
    pub(super) fn named(name: &str, application_cursor: bool) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let cursor = |end| vec![0x1b, if application_cursor { b'O' } else { b'[' }, end];
        let control = ["ctrl-", "ctrl+", "c-", "^"].iter().find_map(|it| lower.strip_prefix(it));
        let bytes = match (control.map(str::as_bytes), &*lower) {
            (Some([letter @ (b'a'..=b'z' | b'\\')]), _) => vec![letter & 0x1f],
            (_, "enter" | "return") => vec![b'\r'],
            (_, "tab") => vec![b'\t'],
            (_, "space") => vec![b' '],
            (_, "escape" | "esc") => vec![0x1b],
            (_, "backspace") => vec![0x7f],
            (_, "up") => cursor(b'A'),
            (_, "down") => cursor(b'B'),
            (_, "right") => cursor(b'C'),
            (_, "left") => cursor(b'D'),
            (_, "home") => cursor(b'H'),
            (_, "end") => cursor(b'F'),
            (_, "delete") => b"\x1b[3~".into(),
            (_, "pageup") => b"\x1b[5~".into(),
            (_, "pagedown") => b"\x1b[6~".into(),
            _ => {
                return Err(invalid_arguments(format_args!("unknown key {name:?}")).hint(
                    "Keys are Enter, Tab, Space, Escape, Backspace, Delete, Up, Down, Left, Right, \
                     Home, End, PageUp, PageDown and Ctrl-A to Ctrl-Z. Letters go in `text`.",
                ));
            }
        };
        let role = match &bytes[..] {
            b"\r" | b"\n" => Role::Submit,
            b"\x7f" => Role::Erase,
            b"\x15" => Role::EraseLine,
            b"\x03" => Role::Interrupt,
            b"\x04" | b"\x1a" | b"\x1c" => Role::Control,
            b"\x1b[3~" => Role::Edit,
            [b'\t' | b' ' | 0x1b, ..] => Role::Navigate,
            _ => Role::Edit,
        };
        Ok(Self { role, bytes })
    }
}
