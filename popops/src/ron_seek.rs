//! Finds a value in RON text, so that a mistake noticed after parsing can be shown in place.
//!
//! ron gives positions only to errors, so this parses the text again and fails on reaching the value.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// One move on the way into a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Key {
    Field(&'static str),
    Item(usize),
}

/// Fails with `message` at the value that `path` leads to, or at the string `word` inside that value.
#[derive(Clone, Copy)]
pub(crate) struct Seek<'a> {
    pub(crate) path: &'a [Key],
    pub(crate) word: Option<&'a str>,
    pub(crate) message: &'a str,
}

impl Seek<'_> {
    fn fail_if_found<E: Error>(self, word: Option<&str>) -> Result<(), E> {
        if self.path.is_empty() && (self.word.is_none() || self.word == word) {
            return Err(E::custom(self.message));
        }
        Ok(())
    }

    /// The search inside a child, unless the path leads elsewhere.
    fn inside(self, is_child: impl Fn(Key) -> bool) -> Option<Self> {
        match self.path {
            [] => Some(self),
            [key, path @ ..] => is_child(*key).then_some(Self { path, ..self }),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.fail_if_found(None)?;
            match self.inside(|key| matches!(key, Key::Field(field) if field == name)) {
                Some(seek) => fields.next_value_seed(seek)?,
                None => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        self.fail_if_found(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.fail_if_found(None)?;
        for index in 0.. {
            let item = match self.inside(|key| key == Key::Item(index)) {
                Some(seek) => items.next_element_seed(seek)?,
                None => items.next_element::<IgnoredAny>()?.map(drop),
            };
            if item.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.deserialize(deserializer)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.fail_if_found(Some(text))
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        self.fail_if_found(None)
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<(), E> {
        self.fail_if_found(None)
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<(), E> {
        self.fail_if_found(None)
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        self.fail_if_found(None)
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.fail_if_found(None)
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.fail_if_found(None)
    }
}
