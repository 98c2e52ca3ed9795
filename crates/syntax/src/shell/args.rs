//! A command's arguments, sorted into options and operands in the manner of `getopt`.

use super::is_among;

#[derive(Debug, Default)]
pub struct Args<'a> {
    /// Without their dashes. `-rf` is two of them.
    options: Vec<(&'a str, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// How many operands come before a `--`, if there is one.
    pub before_dashes: Option<usize>,
}

impl<'a> Args<'a> {
    /// `valued` names the options that take a value, such as `"C git-dir"`.
    pub fn parse(words: &'a [String], valued: &str) -> Self {
        let mut args = Self::default();
        let mut rest = words;
        while let Some((operand, after)) = args.take_options(rest, valued).split_first() {
            args.operands.push(operand);
            rest = after;
        }
        args
    }

    /// The options before the first operand, and the words from there on.
    pub fn leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut args = Self::default();
        let rest = args.take_options(words, valued);
        (args, rest)
    }

    /// Whether any of the space-separated `names` is given.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| is_among(name, names))
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).next()
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(name, _)| is_among(name, names)).filter_map(|it| it.1)
    }

    fn take_options(&mut self, mut words: &'a [String], valued: &str) -> &'a [String] {
        while self.before_dashes.is_none()
            && let Some((word, rest)) = words.split_first()
            && let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty())
        {
            words = rest;
            let mut next = || words.split_off_first().map(String::as_str);
            match letters.strip_prefix('-') {
                Some("") => self.before_dashes = Some(self.operands.len()),
                Some(long) => self.options.push(match long.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None => (long, is_among(long, valued).then(next).flatten()),
                }),
                None => {
                    for (at, letter) in letters.char_indices() {
                        let (name, attached) = letters[at..].split_at(letter.len_utf8());
                        if is_among(name, valued) {
                            let value = if attached.is_empty() { next() } else { Some(attached) };
                            self.options.push((name, value));
                            break;
                        }
                        self.options.push((name, None));
                    }
                }
            }
        }
        words
    }
}
