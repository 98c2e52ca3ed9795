//! What the name of an assertion says, in any framework's spelling.

use super::Strength;

/// What follows the verb in a name such as `assertEqual`, `EXPECT_EQ` or `check_total`.
pub(super) fn asserting_part(name: &str, may_be_helper: bool) -> Option<&str> {
    let name = name.strip_prefix("debug_").or(name.strip_prefix("prop_")).unwrap_or(name);
    let after =
        |verb: &&str| name.strip_prefix(*verb).filter(|rest| !rest.starts_with(char::is_lowercase));
    let is_process_call = matches!(name, "check_output" | "check_call");
    ["assert", "Assert", "ASSERT", "XCTAssert", "EXPECT", "REQUIRE", "CHECK"]
        .iter()
        .find_map(after)
        .or((name == "expect").then_some(name))
        .or_else(|| {
            ["check", "verify", "expect"]
                .iter()
                .find_map(after)
                .filter(|_| may_be_helper && !is_process_call)
                .map(|_| name)
        })
}

/// A matcher's name without its grammar, and whether it says "not".
pub(super) fn plain(name: &str) -> (String, bool) {
    let name = name.replace('_', "").to_lowercase();
    let mut rest = name.as_str();
    let mut says_not = false;
    while strength_of(rest).is_none()
        && let Some(word) = ["to", "be", "is", "are", "does", "have", "not"]
            .iter()
            .find(|word| rest.starts_with(**word))
    {
        says_not |= *word == "not";
        rest = &rest[word.len()..];
    }
    match rest {
        "ne" => ("eq".to_owned(), true),
        "" if !name.is_empty() => ("eq".to_owned(), says_not),
        _ => (rest.to_owned(), says_not),
    }
}

pub(super) enum Matcher {
    Holds(bool),
    Equal,
    /// Null or empty, or the opposite.
    Nothing(bool),
    Raises,
    Close,
    Bound,
    Fixed(Strength),
}

pub(super) fn strength_of(plain: &str) -> Option<Matcher> {
    Some(match plain {
        "" | "true" | "truthy" | "ok" => Matcher::Holds(true),
        "false" | "falsy" | "falsey" => Matcher::Holds(false),
        "eq" | "ne" | "eql" | "equal" | "equals" | "equalto" | "same" | "strictsame"
        | "strictequal" | "deepequal" | "deepequals" | "deepstrictequal" | "streq"
        | "listequal" | "dictequal" | "tupleequal" | "setequal" | "sequenceequal"
        | "multilineequal" | "equalvalues" | "exactly" => Matcher::Equal,
        "none" | "null" | "nil" | "undefined" | "empty" | "noerror" | "error" | "iferror" => {
            Matcher::Nothing(true)
        }
        "some" | "defined" | "exist" | "exists" => Matcher::Nothing(false),
        "raises" | "raise" | "raisesregex" | "raiseerror" | "warns" | "warnsregex" | "throw"
        | "throws" | "throwerror" | "rejects" | "panics" => Matcher::Raises,
        "almostequal" | "almostequals" | "closeto" | "close" | "allclose" | "approximately"
        | "indelta" | "inepsilon" | "near" => Matcher::Close,
        "greater" | "greaterthan" | "greaterequal" | "greaterorequal" | "greaterthanorequal"
        | "gt" | "ge" | "above" | "less" | "lessthan" | "lessequal" | "lessorequal"
        | "lessthanorequal" | "lt" | "le" | "below" => Matcher::Bound,
        "in" | "contain" | "contains" | "containequal" | "include" | "includes" | "match"
        | "matches" | "search" | "regex" | "regexp" | "matchobject" | "startswith" | "endswith"
        | "hasprefix" | "hassuffix" | "subset" | "errorcontains" | "like" => {
            Matcher::Fixed(Strength::Partial)
        }
        "called" | "encalled" => Matcher::Fixed(Strength::Truthy),
        "instance" | "instanceof" | "type" | "typeof" | "a" | "an" => {
            Matcher::Fixed(Strength::Vague)
        }
        _ => return None,
    })
}
