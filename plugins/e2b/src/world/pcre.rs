//! A pattern in ripgrep's syntax, rewritten so that the sandbox's `grep -P` means the same by it.

use kernel::world::{Outcome, WorldError};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// Written out, a few of these would be more than PCRE can compile.
const SHORTHANDS: [&str; 2] = [r"\w", r"\W"];

pub fn translate(pattern: &str) -> Outcome<String> {
    let shorthands = SHORTHANDS.map(parse).into_iter().collect::<Outcome<Vec<_>>>()?;
    Ok(format!("(*UCP){}", write(&parse(pattern)?, &shorthands)))
}

fn parse(pattern: &str) -> Outcome<Hir> {
    let mut parser = ParserBuilder::new().multi_line(true).crlf(true).utf8(false).build();
    parser.parse(pattern).map_err(|error| WorldError::InvalidPattern(error.to_string()))
}

fn write(hir: &Hir, shorthands: &[Hir]) -> String {
    if let Some(index) = shorthands.iter().position(|shorthand| shorthand == hir) {
        return SHORTHANDS[index].into();
    }
    let all = |parts: &[Hir]| parts.iter().map(|it| write(it, shorthands)).collect::<Vec<_>>();
    match hir.kind() {
        HirKind::Empty => "(?:)".into(),
        HirKind::Literal(bytes) => String::from_utf8_lossy(&bytes.0).chars().map(escape).collect(),
        HirKind::Class(Class::Unicode(class)) => set(class.iter().map(|it| (it.start(), it.end()))),
        HirKind::Class(Class::Bytes(class)) => {
            set(class.iter().map(|it| (it.start().into(), it.end().into())))
        }
        HirKind::Look(look) => assertion(*look).into(),
        HirKind::Capture(capture) => write(&capture.sub, shorthands),
        HirKind::Concat(parts) => all(parts).concat(),
        HirKind::Alternation(parts) => format!("(?:{})", all(parts).join("|")),
        HirKind::Repetition(repetition) => {
            let part = write(&repetition.sub, shorthands);
            let max = repetition.max.map(|max| max.to_string()).unwrap_or_default();
            // PCRE copies a group for each repeat, and a class only once.
            let is_class = matches!(repetition.sub.kind(), HirKind::Class(_));
            let part = if is_class { part } else { format!("(?:{part})") };
            format!("{part}{{{},{max}}}", repetition.min)
        }
    }
}

fn escape(character: char) -> String {
    match character {
        plain if plain.is_ascii_alphanumeric() => plain.into(),
        other => format!(r"\x{{{:x}}}", u32::from(other)),
    }
}

fn set(ranges: impl Iterator<Item = (char, char)>) -> String {
    let ranges: String = ranges.map(|(from, to)| escape(from) + "-" + &escape(to)).collect();
    if ranges.is_empty() { r"[^\s\S]".into() } else { format!("[{ranges}]") }
}

fn assertion(look: Look) -> &'static str {
    match look {
        Look::Start | Look::StartLF | Look::StartCRLF => r"^\x{feff}?+",
        Look::End | Look::EndLF | Look::EndCRLF => r"(?=\r?\z)",
        Look::WordAscii | Look::WordUnicode => r"\b",
        Look::WordAsciiNegate | Look::WordUnicodeNegate => r"\B",
        Look::WordStartAscii | Look::WordStartUnicode => r"\b(?=\w)",
        Look::WordEndAscii | Look::WordEndUnicode => r"\b(?<=\w)",
        Look::WordStartHalfAscii | Look::WordStartHalfUnicode => r"(?<!\w)",
        Look::WordEndHalfAscii | Look::WordEndHalfUnicode => r"(?!\w)",
    }
}
