_version: 2
e2b.secrets:
  en: "These look secret, and do not go to the sandbox: %{files}."
  zh: "以下文件看似机密，不会上传到沙箱：%{files}。"
e2b.kept_back:
  en: "Changes that did not come back from the sandbox (%{count}): %{first}"
  zh: "未能从沙箱带回的更改（%{count} 项）：%{first}"
e2b.not_synced:
  en: With --no-sync, nothing comes back. The verdict is about the files in the sandbox.
  zh: 使用 --no-sync 时不会带回任何内容。结论针对的是沙箱中的文件。
