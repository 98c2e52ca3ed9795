//! Tokens are put together at run time, so that no scanner takes this file for a leak.

use super::*;

const ALPHANUMERIC: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const HEX: &str = "0123456789abcdef";

fn secrets() -> Secrets {
    Secrets { known: Mutex::default(), minter: Minter::new(None), sources: Sources::default() }
}

fn drawn(rng: &mut fastrand::Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(alphabet.as_bytes()[rng.usize(..alphabet.len())])).collect()
}

#[test]
fn a_recognisable_secret_is_masked_wherever_it_stands_and_only_once() {
    let (secrets, rng) = (secrets(), &mut fastrand::Rng::with_seed(1));
    let url_safe = format!("{ALPHANUMERIC}-_");
    for (before, alphabet, length, after, label) in [
        ("ghp_", ALPHANUMERIC, 36, "", "github-token"),
        ("github_pat_", ALPHANUMERIC, 82, "", "github-token"),
        ("ghs_4711_eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.", &url_safe, 43, "", "github-token"),
        ("\x1b[01;31mghp_", ALPHANUMERIC, 36, "\x1b[0m", "github-token"),
        ("\x1b[m\x1b[Kghp_", ALPHANUMERIC, 36, "", "github-token"),
        ("to%3Dghp_", ALPHANUMERIC, 36, "", "github-token"),
        ("bot123456789:AA", ALPHANUMERIC, 33, "/getMe", "telegram-token"),
        ("https://", HEX, 40, "@host/a.git", "url-password"),
        ("{\"apiKey\": \"", HEX, 48, "\"}", "apiKey"),
        (" password: ", ALPHANUMERIC, 48, "", "password"),
        (" SECRET_KEY = '", ALPHANUMERIC, 50, "'", "SECRET_KEY"),
        (" X-Api-Key: ", HEX, 48, "", "X-Api-Key"),
        ("/a?access_token=", HEX, 48, "&b=1", "access_token"),
        (";AccountKey=", ALPHANUMERIC, 86, "==;", "AccountKey"),
        ("glpat-", &url_safe, 26, "", "gitlab-token"),
        ("sk-", HEX, 32, "", "api-key"),
        ("sk-proj-", &url_safe, 120, "", "api-key"),
        ("sk-ant-api03-", &url_safe, 95, "", "anthropic-key"),
        ("AKIA", "ABCDEFGHIJKLMNOPQRSTUVWZ234567", 16, "", "aws-key-id"),
        ("AIza", &url_safe, 35, "", "google-key"),
        ("xoxb-12345-67890-", ALPHANUMERIC, 24, "", "slack-token"),
        ("sk_live_", ALPHANUMERIC, 24, "", "stripe-key"),
        ("eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.", &url_safe, 43, "", "jwt"),
        ("Authorization: Bearer ", HEX, 40, "", "bearer-token"),
        ("aws_secret_access_key = ", ALPHANUMERIC, 40, "", "aws-secret-key"),
        ("redis://:", ALPHANUMERIC, 16, "@cache:6379/0", "url-password"),
        ("export DB_PASSWORD='", HEX, 24, "'", "DB_PASSWORD"),
    ] {
        for (left, right) in
            [("", ""), ("7: \"", "\","), ("-", ".\r\n"), ("é\\n", "\\n"), ("a=", " é")]
        {
            for _ in 0..20 {
                let body = drawn(rng, alphabet, length);
                let text = format!("{left}{before}{body}{after}{right}");
                let masked = secrets.redact(&text).unwrap_or_default();
                assert!(masked.contains(&format!("[secret:{label}:")), "{text}");
                assert!(!masked.contains(&body[4..14]), "{masked}");
                assert_eq!(secrets.redact(&masked), None);
            }
        }
    }
}

#[test]
fn code_hashes_and_examples_are_left_alone() {
    let rng = &mut fastrand::Rng::with_seed(2);
    let (hash, integrity) = (drawn(rng, HEX, 64), drawn(rng, ALPHANUMERIC, 86));
    for text in [
        &format!("checksum = \"{hash}\"\ncommit {hash}\n\"integrity\": \"sha512-{integrity}==\""),
        &format!("CACHE_KEY={hash} PUBLIC_KEY={integrity} AWS_KEY_ID={hash} GIT_SHA={hash}"),
        &format!("key: {hash}\nnextPageToken: {hash}\ncsrf_token={hash}\ntoken: 0x{hash}"),
        "password: hashedPassword2Sha256, token = toBase64UrlV2Utf8(raw), secret: process.env.S3_KEY",
        "TOKEN_EXPIRES_IN=86400000ms AUTH_TIMEOUT=30000000ms PASSWORD_HASHER=argon2id",
        "API_KEY=os.getenv(\"API_KEY_V2\")\nSECRET_KEY=settings.SECRET_KEY_V2,\nTOKEN=nextToken",
        "TOKEN=$GITHUB_TOKEN KEY=\"${SECRET_1}\" PASSWORD=$(cat pw2.txt) API_KEY=<your-key-1>",
        "PASSWORD=changeme SECRET=true TOKEN=localhost KEY=/etc/ssl/site2.pem PASS=password123",
        "class=\"sk-fading-circle-animation-2\" npm_config_registry_url hf_hub_download_timeout",
        "postgres://postgres:postgres@localhost/db https://user:${PASS}@host ssh://git@host:22/a",
        "http://localhost:3000/@vite/client https://host:8080?mail=me1@example.org",
        "Authorization: Bearer ${token}, Bearer YOUR_ACCESS_TOKEN, a BearerTokenProvider2Factory",
        "pem.startsWith(\"-----BEGIN PRIVATE KEY-----\") && parsePkcs8PrivateKeyFromPemEncodedText(pem)",
        &format!("ghp_{} and AKIA{}", "x".repeat(36), "IOSFODNN7EXAMPLE"),
    ] {
        assert_eq!(secrets().redact(text), None);
    }
}

#[test]
fn a_private_key_is_masked_line_by_line_even_with_one_end_missing() {
    let rng = &mut fastrand::Rng::with_seed(3);
    let lines: Vec<String> = [64, 64, 64, 28].map(|length| drawn(rng, ALPHANUMERIC, length)).into();
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
    for glue in ["\n", "\r\n", "\\n", "\nsrc/keys/site.pem:12: ", " "] {
        let body = lines.join(glue);
        for parts in [&[&begin, &body, &end][..], &[&begin, &body], &[&body, &end]] {
            let text = parts.iter().map(|part| part.as_str()).collect::<Vec<_>>().join(glue);
            let masked = secrets().redact(&text).unwrap();
            assert_eq!(masked.matches("[secret:private-key:").count(), lines.len(), "{masked}");
            assert_eq!(masked.matches(glue).count(), text.matches(glue).count());
        }
    }
}

#[test]
fn wherever_a_known_secret_is_cut_less_than_a_third_of_it_shows() {
    let (secrets, secret) = (secrets(), drawn(&mut fastrand::Rng::with_seed(4), HEX, 48));
    secrets.known.lock().learn("A_KEY", &secret);
    for cut in 0..secret.len() {
        let pieces = <[&str; 2]>::from(secret.split_at(cut));
        let shown = pieces.iter().filter(|piece| secrets.redact(piece).is_none());
        assert!(shown.map(|piece| piece.len()).sum::<usize>() < secret.len() / 3, "cut at {cut}");
    }
}

#[test]
fn any_text_is_masked_without_a_panic_and_comes_back_whole_in_its_own_file() {
    let (secrets, rng) = (secrets(), &mut fastrand::Rng::with_seed(5));
    let (long, known) = (drawn(rng, ALPHANUMERIC, 44), "пароль-№7-к-базе");
    let pieces = [
        &long,
        known,
        &known[..12],
        &known[12..],
        "ghp_",
        "sk-",
        "A_TOKEN=",
        "token: ",
        "%",
        "\x1b[",
        "12345678:AA",
        "\"",
        "://",
        ":",
        "@",
        "\n",
        "\\",
        "é",
        " ",
        "Bearer",
        "-----BEGIN PRIVATE KEY-----",
        "-----END PRIVATE KEY",
        "-",
        "[secret:",
        "eyJ",
        ".",
        " bytes omitted …]\n",
    ];
    for _ in 0..3000 {
        *secrets.known.lock() = Known::default();
        secrets.known.lock().learn("PASS", known);
        let text: String =
            (0..rng.usize(..14)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let masked = secrets.redact(&text).unwrap_or_else(|| text.clone());
        assert!(!masked.contains(known));
        assert_eq!(secrets.restore(masked, Path::new("file"), text.as_bytes()), Ok(text));
    }
}
