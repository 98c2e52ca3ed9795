//! Ranks short texts, such as paths and summaries, against a query by BM25.
//!
//! There is no index: the texts are read once, and only the query's words are counted.

mod words;

use std::collections::HashMap;

use self::words::{for_each_word, is_filler, stem};

/// How soon repeats of a word stop counting, and how much a text's length counts against it.
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// The words of a query.
pub struct Keywords {
    /// Stems, numbered from 0.
    terms: HashMap<String, usize>,
    /// The lengths of the stems, as bits, by first byte. Most words are turned away unhashed.
    shapes: [u64; 256],
}

impl Keywords {
    pub fn of(query: &str) -> Self {
        let mut keywords = Self { terms: HashMap::new(), shapes: [0; 256] };
        for_each_word(query, &mut String::new(), |word| {
            if !is_filler(word) {
                stem(word);
                let (number, (first, length)) = (keywords.terms.len(), shape(word));
                keywords.shapes[first] |= length;
                keywords.terms.entry(word.clone()).or_insert(number);
            }
        });
        keywords
    }

    /// The positions of the texts that have a word of the query, best first. Ties keep their order.
    pub fn matches(&self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<usize> {
        if self.terms.is_empty() {
            return Vec::new();
        }
        let (mut lengths, mut buffer) = (Vec::new(), String::new());
        // For each term, the position of a text once for every time that it has the term.
        let mut postings = vec![Vec::new(); self.terms.len()];
        for (position, text) in texts.into_iter().enumerate() {
            let mut length = 0_u32;
            for_each_word(text.as_ref(), &mut buffer, |word| {
                length += 1;
                stem(word);
                if let Some(term) = self.term(word) {
                    postings[term].push(position);
                }
            });
            lengths.push(length);
        }
        let scores = scores(&postings, &lengths);
        let mut matches: Vec<_> = (0..scores.len()).filter(|at| scores[*at] > 0.0).collect();
        matches.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        matches
    }

    fn term(&self, stem: &str) -> Option<usize> {
        let (first, length) = shape(stem);
        if self.shapes[first] & length == 0 { None } else { self.terms.get(stem).copied() }
    }
}

fn shape(stem: &str) -> (usize, u64) {
    (stem.bytes().next().map_or(0, usize::from), 1 << (stem.len() % 64))
}

fn scores(postings: &[Vec<usize>], lengths: &[u32]) -> Vec<f32> {
    let count = lengths.len() as f32;
    let mean_length = lengths.iter().copied().map(u64::from).sum::<u64>() as f32 / count;
    let mut scores = vec![0.0; lengths.len()];
    for positions in postings {
        let texts = || positions.chunk_by(usize::eq);
        let having = texts().count();
        let rarity = ((count - having as f32 + 0.5) / (having as f32 + 0.5)).ln_1p();
        for repeats in texts() {
            let (position, times) = (repeats[0], repeats.len() as f32);
            let damping = K1 * (1.0 - B + B * lengths[position] as f32 / mean_length);
            // A word that every text has tells none apart, and must not sort them by length.
            let weight =
                if having == lengths.len() { 1.0 } else { times * (K1 + 1.0) / (times + damping) };
            scores[position] += rarity * weight;
        }
    }
    scores
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(query: &str, texts: &[&str]) -> Vec<usize> {
        Keywords::of(query).matches(texts)
    }

    #[test]
    fn a_word_is_found_however_it_is_joined_cased_or_inflected() {
        for (query, text) in [
            ("invoice", "src/billing/sendInvoice.ts"),
            ("server", "HTTPServer.java"),
            ("url", "parseURLs"),
            ("github", "GitHub"),
            ("GitHub", ".github/ci.yml"),
            ("RATE_LIMIT", "rate-limits"),
            ("queries", "query.rs"),
            ("caches", "cache.rs"),
            ("classes", "class.rs"),
            ("status", "statuses.rs"),
            ("parsing", "parse.rs"),
            ("s3", "store/s3.go"),
            ("Почини отчёты", "docs/ОТЧЕТ.md"),
            ("миграцию", "Запуск миграций"),
            ("修复数据库的连接", "文档/数据库.md"),
            ("修复login页面", "login.vue"),
            ("书", "书.md"),
        ] {
            assert_eq!(matches(query, &["other/thing", text]), [1], "{query} in {text}");
        }
    }

    #[test]
    fn rare_words_and_short_texts_come_first_and_ties_keep_their_order() {
        let texts = ["user/b", "none", "user/very/deep/down/c", "user/a", "token/d", "user/token"];

        assert_eq!(matches("user token", &texts), [5, 4, 0, 3, 2]);
    }

    #[test]
    fn a_word_that_every_text_has_moves_none() {
        assert_eq!(matches("src", &["src/a/b/c", "src/src", "src"]), [0, 1, 2]);
    }

    #[test]
    fn filler_and_emptiness_match_nothing() {
        assert!(matches("it is in the a, и на", &["the/a", "it is", "и на"]).is_empty());
        assert!(matches("word", &["", "…"]).is_empty());
        assert!(matches("word", &[]).is_empty());
    }
}
