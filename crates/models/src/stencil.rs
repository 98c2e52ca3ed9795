//! Most events of a stream repeat the one before, except for the few characters that they add.
//! Comparing bytes finds those several times faster than parsing JSON does.

use kernel::model::Delta;

/// An event with the contents of one JSON string cut out.
#[derive(Default)]
pub struct Stencil {
    before: Vec<u8>,
    after: Vec<u8>,
    kind: Option<fn(&str) -> Delta<'_>>,
}

impl Stencil {
    /// Takes the shape of `event`, from which `delta` borrows its text.
    pub fn cut(&mut self, event: &str, delta: Delta<'_>) {
        let (text, kind): (_, fn(&str) -> Delta<'_>) = match delta {
            Delta::Text(text) => (text, |text| Delta::Text(text)),
            Delta::Reasoning(text) => (text, |text| Delta::Reasoning(text)),
            Delta::Arguments(text) => (text, |text| Delta::Arguments(text)),
        };
        let event = event.as_bytes();
        let start = text.as_bytes().first().and_then(|first| event.element_offset(first));
        self.kind = start.map(|start| {
            event[..start].clone_into(&mut self.before);
            event[start + text.len()..].clone_into(&mut self.after);
            kind
        });
    }

    pub fn forget(&mut self) {
        self.kind = None;
    }

    /// What `event` adds, if it has this shape and needs no unescaping.
    pub fn read<'a>(&self, event: &'a [u8]) -> Option<Delta<'a>> {
        let kind = self.kind?;
        let text = event.strip_prefix(&*self.before)?.strip_suffix(&*self.after)?;
        let is_plain = text.iter().all(|byte| !matches!(byte, b'"' | b'\\' | ..b' '));
        str::from_utf8(text).ok().filter(|text| is_plain && !text.is_empty()).map(kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_event_that_differs_in_plain_text_fits() {
        let (mut stencil, event) = (Stencil::default(), r#"{"at":0,"text":"one"}"#);
        stencil.cut(event, Delta::Reasoning(&event[16..19]));

        assert_eq!(
            stencil.read(r#"{"at":0,"text":"два"}"#.as_bytes()),
            Some(Delta::Reasoning("два"))
        );
        for other in [
            r#"{"at":1,"text":"two"}"#,
            r#"{"at":0,"text":"two","stop":"now"}"#,
            r#"{"at":0,"text":"two\n"}"#,
            r#"{"at":0,"text":""}"#,
            r#"{"at":0,"text":"}"#,
        ] {
            assert_eq!(stencil.read(other.as_bytes()), None, "{other}");
        }
    }
}
