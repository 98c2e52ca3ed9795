//! A message as a key and arguments, so that each reader gets it in their own language.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use rust_i18n::t;
use serde::{Deserialize, Serialize};

/// A key in `locales/`, or the name of one of its arguments.
type Name = Cow<'static, str>;

/// It displays in English, which is what the model reads.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Phrase {
    /// A name, a number, or the words of a compiler or parser.
    Verbatim(String),
    Keyed {
        key: Name,
        args: BTreeMap<Name, Phrase>,
    },
    /// From a source that has its own translations.
    Translated {
        en: String,
        zh: String,
    },
    Joined {
        separator: Name,
        items: Vec<Phrase>,
    },
}

/// `phrase!("key", name = value)`. A value may be a phrase itself.
macro_rules! phrase {
    ($key:expr $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::phrase::Phrase::Keyed {
            key: $key.into(),
            args: [$((stringify!($name).into(), $crate::phrase::Phrase::from($value))),*].into(),
        }
    };
}
pub(crate) use phrase;

impl Phrase {
    pub(crate) fn joined(separator: &'static str, items: impl IntoIterator<Item = Self>) -> Self {
        Self::Joined { separator: separator.into(), items: items.into_iter().collect() }
    }

    pub(crate) fn translated(in_locale: impl Fn(&str) -> String) -> Self {
        Self::Translated { en: in_locale("en"), zh: in_locale("zh") }
    }

    /// The first `most`, and how many more there are.
    pub(crate) fn first_of(most: usize, items: impl ExactSizeIterator<Item = Self>) -> Self {
        let more = items.len().checked_sub(most).filter(|more| *more > 0);
        let more = more.map(|count| phrase!("list.more", count = count));
        Self::joined("list.semicolon", items.take(most).chain(more))
    }

    /// With no verbatim part longer than `chars`.
    pub(crate) fn clipped(mut self, chars: usize) -> Self {
        self.clip(chars);
        self
    }

    fn clip(&mut self, chars: usize) {
        let cut = |text: &mut String| {
            if let Some((end, _)) = text.char_indices().nth(chars) {
                text.replace_range(end.., "…");
            }
        };
        match self {
            Self::Verbatim(text) => cut(text),
            Self::Translated { en, zh } => [en, zh].into_iter().for_each(cut),
            Self::Keyed { args, .. } => args.values_mut().for_each(|arg| arg.clip(chars)),
            Self::Joined { items, .. } => items.iter_mut().for_each(|item| item.clip(chars)),
        }
    }

    pub(crate) fn for_person(&self) -> String {
        self.text(&rust_i18n::locale())
    }

    fn text(&self, locale: &str) -> String {
        match self {
            Self::Translated { zh, .. } if locale == "zh" => zh.clone(),
            Self::Verbatim(text) | Self::Translated { en: text, .. } => text.clone(),
            Self::Keyed { key, args } => {
                let (names, values): (Vec<&str>, Vec<_>) =
                    args.iter().map(|(name, arg)| (&**name, arg.text(locale))).unzip();
                rust_i18n::replace_patterns(&t!(&**key, locale = locale), &names, &values)
            }
            Self::Joined { separator, items } => {
                let items: Vec<_> = items.iter().map(|item| item.text(locale)).collect();
                items.join(&t!(&**separator, locale = locale))
            }
        }
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text("en"))
    }
}

impl From<&Self> for Phrase {
    fn from(phrase: &Self) -> Self {
        phrase.clone()
    }
}

macro_rules! verbatim {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Phrase {
            fn from(value: $kind) -> Self {
                Self::Verbatim(value.to_string())
            }
        }
    )*};
}
verbatim!(&str, &String, String, u64, usize, std::path::Display<'_>);
