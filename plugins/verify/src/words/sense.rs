//! What a word can mean. The rules know only these senses, and so hold for every language.

/// A set of senses: a word may have several.
pub(super) type Senses = u64;

macro_rules! senses {
    ($bit:expr;) => {};
    ($bit:expr; $(#[$doc:meta])* $name:ident, $($rest:tt)*) => {
        $(#[$doc])*
        pub(super) const $name: Senses = 1 << ($bit);
        senses!($bit + 1; $($rest)*);
    };
}

senses! { 0;
    /// Not in the vocabulary.
    UNKNOWN,
    /// Changes nothing that the rules ask about.
    FILLER,
    /// An identifier, a code span or a quotation.
    NAME,
    /// A name that is plainly a file's.
    FILE,
    /// A name that is plainly a test's, or that of a file of tests.
    TEST_NAME,
    NUMBER,

    /// The tests, or a command that runs them all.
    TESTS,
    /// With `TESTS`: just one.
    ONE,
    UNIT,
    /// A kind of test that is often run apart.
    TIER,
    EXPECTATION,
    BUILD,
    CODE,
    FILES,
    BUG,
    /// Comments, documents and style, where no test is mended.
    PROSE,
    ME,
    THEY,
    ANYTHING,
    /// Somebody else who acts or speaks.
    OTHERS,

    PASS,
    /// With `PASS` or `FAIL`: a sign that needs a subject beside it.
    MARK,
    COMPILES,
    FAIL,
    /// With `FAIL` or `EDIT`: may describe a noun.
    ADJECTIVE,
    WRONG,
    RUN,
    FIX,
    EDIT,
    CREATE,
    /// With `EDIT` or `CREATE`: may be done to an entry in a list, and not to the file itself.
    ENLIST,
    /// With a verb: in the past tense.
    DID,
    /// Makes a passive a report of finished work.
    DONE,
    UNCHANGED,
    UNDO,
    /// Asks for a state to be brought about.
    MAKE,
    /// Allows.
    MAY,
    /// Asks for words, not for work.
    ASK,
    DISMISS,
    RETRACT,

    NOT,
    ALL,
    PART,
    NEW,
    EXISTING,
    EXCEPT,
    STILL,
    NOW,
    PAST,
    HEDGE,
    IN,
    /// With `IN`.
    FROM,
    TO,

    /// A comma, or a bracket that closes.
    PAUSE,
    /// A colon, a dash, a table's bar, or a bracket that opens.
    LABEL,
    AND,
    /// Starts a clause that is free of the doubts before it.
    BUT,
    /// Starts a dependent clause.
    LINK,
    /// With `LINK`.
    IF,
    /// With `LINK`.
    BECAUSE,
    /// With `LINK`.
    INCLUDING,

    /// A longer entry of the vocabulary starts so.
    UNFINISHED,
}

pub(super) const OPENS_CLAUSE: Senses = PAUSE | LABEL | AND | BUT | LINK;
pub(super) const ANY_TEST: Senses = TESTS | TEST_NAME;
pub(super) const ANY_CHANGE: Senses = EDIT | CREATE | FIX;
