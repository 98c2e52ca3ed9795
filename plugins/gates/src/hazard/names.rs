//! What a path's name says about its worth. A name may itself be a pattern, such as `*.log`.

use super::pattern::fits;

/// Made only by tools, wherever they lie.
const CACHES: &str = "node_modules __pycache__ .cache cache caches .*_cache .*-cache _cacache \
    .venv venv .tox .nox .next .nuxt .turbo .svelte-kit .angular .gradle .terraform .npm \
    .pnpm-store .m2 DerivedData *.egg-info .eggs .ipynb_checkpoints .hypothesis .nyc_output \
    .dart_tool .stack-work bower_components .DS_Store Thumbs.db *.pyc *.pyo *.py[co]* *.py[oc]* \
    *.o *.class *.tmp *.temp *.swp *.swo *~ *.pid *.sock *.lock .eslintcache *.tsbuildinfo \
    nohup.out";

/// Made by a build or a test run, when they lie in a project.
const PRODUCTS: &str = "target build builds _build build-* build_* cmake-build-* CMakeFiles \
    CMakeCache.txt dist dist-* out .output obj coverage .coverage* htmlcov lcov.info tmp temp .tmp \
    tmp-* tmp_* temp_* Pods _site .docusaurus .expo .vite .build .serverless .aws-sam zig-out \
    test-results test-output playwright-report storybook-static package-lock.json pnpm-lock.yaml \
    *.log *.log.* *.out *.a *.so *.obj *.dll *.exe *.dylib *.map *.min.js *.whl *.tgz *.jar *.orig \
    *.rej *.bak *.aux *.toc *.gcda *.gcno *.profraw *.prof *.snap.new *.generated.* ._*";

/// As often sources as products. New files in them are work, but none is presumed there.
const DOUBTFUL: &str =
    "bin output scratch log logs vendor deps env site generated __snapshots__ *.d";

/// Data and secrets, which git does not hold even when it ignores them.
const PRECIOUS: &str = ".env .env.* *.db *.sqlite *.sqlite3 *.duckdb *.rdb *.pem *.key *.p12 \
    *.jks *.keystore *.kdbx *.tfstate *.tfstate.* *.tfvars id_rsa id_ed25519 credentials* \
    secrets data datasets pgdata uploads backup backups checkpoints";
const SAMPLES: &str = "*.example *.sample *.template test*.db test*.sqlite* *_test.* tmp*";

/// What one sends a command's output to, in order to keep it.
const REPORTS: &str = "*.log *.out *.err *.patch *.diff *.bak *.orig *.old *.gz *.tgz *.zip \
    *.tar *.dump *backup* *dump* *.sql out.* output* *completion*";

pub(super) fn is_one_of(name: &str, patterns: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| fits(pattern, name))
}

fn last(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `*.log*` says as much as `*.log`.
fn has_part(path: &str, patterns: &str) -> bool {
    path.split('/').any(|name| {
        is_one_of(name.trim_end_matches('*'), patterns)
            || is_one_of(name.trim_matches('*'), patterns)
    })
}

pub(super) fn is_cache(path: &str) -> bool {
    has_part(path, CACHES)
}

pub(super) fn is_product(path: &str) -> bool {
    is_cache(path) || has_part(path, PRODUCTS)
}

pub(super) fn may_be_product(path: &str) -> bool {
    is_product(path) || has_part(path, DOUBTFUL)
}

pub(super) fn is_precious(path: &str) -> bool {
    let is_within = path.rsplit_once('/').is_some_and(|(folder, _)| is_product(folder));
    is_one_of(last(path), PRECIOUS) && !is_one_of(last(path), SAMPLES) && !is_within
}

pub(super) fn is_report(path: &str) -> bool {
    is_one_of(last(path), REPORTS)
}

/// Whether a variable's name suggests a scratch or build folder.
pub(super) fn suggests_scratch(variable: &str) -> bool {
    is_one_of(variable, "*tmp* *temp* *build* *cache* *dist* *out* *scratch* *venv* *target?dir*")
}

pub(super) fn is_disk(path: &str) -> bool {
    let disks = "sd* hd* vd* xvd* nvme* mmcblk* disk* rdisk* md* dm-* mapper/* da? da?s* ada* \
        nbd* vg*/* *device* *drive* ⟨*";
    path.strip_prefix("/dev/").is_some_and(|name| is_one_of(name, disks))
}

/// A package manager writes these again, and agents often change them in passing.
pub(super) fn is_lock_file(path: &str) -> bool {
    is_one_of(last(path), "*.lock package-lock.json pnpm-lock.yaml")
}
