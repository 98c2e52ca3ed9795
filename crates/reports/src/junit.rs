//! JUnit XML. A file that is cut short or malformed gives what came before the fault.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::Counts;
use crate::tally::Tally;
use crate::text::{counts_of, visible};

pub(crate) fn read(files: &[String]) -> Tally {
    let mut tally = Tally::default();
    for file in files {
        let counts = read_file(file.trim_start_matches('\u{feff}'), &mut tally);
        tally.end_run(counts);
    }
    tally
}

fn read_file(xml: &str, tally: &mut Tally) -> Option<Counts> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut counts, mut name, mut outcome) = (None::<Counts>, String::new(), "passed");
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag)) => match tag.name().as_ref() {
                "testsuite" | "testsuites" => counts = counts.or(Some(Counts::default())),
                "testcase" => {
                    let parts: Vec<_> = ["classname", "name"]
                        .iter()
                        .filter_map(|key| attribute(&tag, key))
                        .collect();
                    (name, outcome) = (parts.join("."), "passed");
                }
                "skipped" => outcome = "skipped",
                "failure" | "error" => {
                    outcome = "failed";
                    let start = reader.buffer_position() as usize;
                    let end =
                        reader.read_to_end(tag.name()).map_or(start, |span| span.end as usize);
                    let (message, body) = (
                        attribute(&tag, "message").unwrap_or_default(),
                        content(xml.get(start..end).unwrap_or_default()),
                    );
                    add_failure(&name, &message, &body, tally);
                }
                _ => {}
            },
            Ok(Event::End(tag)) if tag.name().as_ref() == "testcase" => {
                counts = Some(counts.unwrap_or_default().plus(counts_of(1, outcome)))
            }
            Ok(Event::Eof) | Err(_) => return counts,
            Ok(_) => {}
        }
    }
}

fn add_failure(name: &str, message: &str, body: &str, tally: &mut Tally) {
    tally.begin(Some(name), name);
    // A message may be a mere "Failed", with the values in the body.
    let message = if body.contains(message) { "" } else { message };
    for line in
        message.lines().chain(body.lines()).filter(|line| !line.trim_start().starts_with("... "))
    {
        tally.add_thrown(&visible(line));
    }
}

fn attribute(tag: &BytesStart, key: &str) -> Option<String> {
    let value = tag.try_get_attribute(key).ok()??.value;
    Some(unescaped(&value)).filter(|value| !value.is_empty())
}

fn content(raw: &str) -> String {
    let section = raw.trim().strip_prefix("<![CDATA[").and_then(|rest| rest.strip_suffix("]]>"));
    section.map_or_else(|| unescaped(raw), Into::into)
}

fn unescaped(raw: &str) -> String {
    unescape(raw).map_or_else(|_| raw.into(), Into::into)
}
