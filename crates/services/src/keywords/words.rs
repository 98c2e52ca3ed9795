//! Cuts prose, identifiers and paths into words that can be compared.

const FILLER: &str = "about after all also an and any are as at be been but by can could did do does \
    for from had has have how if in into is it its let ll me my no not now of on or our please \
    should so than that the their them then there these they this to us ve was we were what when \
    where which while who why will with would you your \
    без бы во все для до его если же за из или как ко когда ли мне мы на не но об он она они от по \
    пожалуйста при со так то что чтобы это этот";

/// Of nouns and adjectives, longest first.
const RUSSIAN_ENDINGS: &[&str] = &[
    "иями", "ами", "ями", "ого", "его", "ому", "ему", "ыми", "ими", "иям", "иях", "ией", "ием",
    "ия", "ии", "ию", "ие", "ий", "ый", "ой", "ей", "ая", "яя", "ое", "ее", "ые", "ую", "ых", "их",
    "ым", "ов", "ев", "ам", "ям", "ах", "ях", "ом", "ем", "а", "я", "о", "е", "ы", "и", "у", "ю",
    "ь",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Gap,
    /// Of a script that is written without spaces.
    Ideograph,
    Letter,
}

fn kind(c: char) -> Kind {
    match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' => Kind::Letter,
        '\0'..='\x7f' => Kind::Gap,
        '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' => Kind::Ideograph,
        _ if c.is_alphanumeric() => Kind::Letter,
        _ => Kind::Gap,
    }
}

/// Gives `visit` each word in lower case, in `buffer`. A word is never empty.
pub(super) fn for_each_word(text: &str, buffer: &mut String, mut visit: impl FnMut(&mut String)) {
    let mut give = |word: &str| {
        fold(word, buffer);
        visit(buffer);
    };
    let (mut start, mut current) = (0, Kind::Gap);
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        let next = kind(c);
        if next != current {
            match current {
                Kind::Gap => {}
                Kind::Ideograph => pairs(&text[start..at], &mut give),
                Kind::Letter => humps(&text[start..at], &mut give),
            }
            (start, current) = (at, next);
        }
    }
}

fn fold(word: &str, buffer: &mut String) {
    buffer.clear();
    if word.is_ascii() {
        buffer.push_str(word);
        buffer.make_ascii_lowercase();
    } else {
        let lower = word.chars().flat_map(char::to_lowercase);
        buffer.extend(lower.map(|c| if c == 'ё' { 'е' } else { c }));
    }
}

/// Most Chinese words have two characters, so overlapping pairs do without a dictionary.
fn pairs(run: &str, give: &mut impl FnMut(&str)) {
    let ends = run.char_indices().skip(1).map(|(at, c)| at + c.len_utf8());
    run.char_indices().zip(ends).for_each(|((start, _), end)| give(&run[start..end]));
    if run.chars().nth(1).is_none() {
        give(run);
    }
}

/// The whole and its parts, so that `GitHub` meets both `github` and `git`.
fn humps(run: &str, give: &mut impl FnMut(&str)) {
    give(run);
    let (mut start, mut follows_capital) = (0, false);
    for (at, c) in run.char_indices() {
        let is_capital = c.is_uppercase();
        if is_capital && at > 0 {
            // `HTTPServer` has two parts, and `URLs` one.
            let opens_word = run[at..].chars().skip(1).take(2).filter(|c| c.is_lowercase());
            if !follows_capital || opens_word.count() == 2 {
                give(&run[start..at]);
                start = at;
            }
        }
        follows_capital = is_capital;
    }
    if start > 0 {
        give(&run[start..]);
    }
}

pub(super) fn is_filler(word: &str) -> bool {
    let is_one_letter = word.chars().nth(1).is_none() && word.starts_with(char::is_lowercase);
    is_one_letter || FILLER.split(' ').any(|filler| filler == word)
}

/// Makes the forms of a word equal. What is left need not be a word.
pub(super) fn stem(word: &mut String) {
    if !word.is_ascii() {
        let mut stems = RUSSIAN_ENDINGS.iter().filter_map(|it| word.strip_suffix(it));
        if let Some(length) = stems.find(|stem| stem.chars().count() >= 3).map(str::len) {
            word.truncate(length);
        }
        return;
    }
    if matches!(word.as_bytes(), [_, .., before, b's'] if !matches!(before, b's' | b'u')) {
        word.pop();
    }
    match word.as_bytes() {
        [stem @ .., b'i', b'n', b'g'] | [stem @ .., b'e', b'd'] if stem.len() >= 4 => {
            word.truncate(stem.len());
        }
        [_, _, _, .., b'e'] => _ = word.pop(),
        _ => {}
    }
    if matches!(word.as_bytes(), [_, _, .., b'y']) {
        word.pop();
        word.push('i');
    }
}
