//! Opt-in: each client against a real server that speaks all three protocols, such as llama.cpp.

use testkit::{Protocol, Run, assert_contains};

#[test]
#[ignore = "needs a model server at JACKLINE_TEST_MODEL_URL"]
fn a_real_model_completes_a_tool_call_in_each_protocol() {
    let url = std::env::var("JACKLINE_TEST_MODEL_URL").expect("set JACKLINE_TEST_MODEL_URL");
    for protocol in Protocol::ALL {
        let project = crate::project().with_files([("marmalade.txt", "")]);
        let provider = format!("{{api: {}, baseURL: '{url}', maxTokens: 200}}", protocol.api());
        project.configure(&format!(
            "- id: llm-pi-ai\n  config: {{providers: {{live: {provider}}}}}\n"
        ));
        let task = "Call the bash tool with the command ls, then tell me the name of the file.";

        let run =
            Run::of(project.jackline().args(["--profile", "minimal", "--model", "live/any", task]));

        run.assert_exit(0);
        assert_contains!(project.events("tool/result")[0].to_string(), "marmalade.txt");
        assert_contains!(run.stdout, "marmalade");
    }
}
