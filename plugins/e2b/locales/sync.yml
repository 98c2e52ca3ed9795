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
e2b.rescued:
  en: "A run in %{place} was killed before its changes to %{files} came back. They are saved in %{folder}"
  zh: "%{place} 中的一次运行被强制终止，它对 %{files} 的更改尚未带回。这些更改已保存在 %{folder}"
e2b.not_removed:
  en: "A run in %{place} was killed after it removed %{files} in its sandbox. Yours were not removed."
  zh: "%{place} 中的一次运行在沙箱里删除 %{files} 后被强制终止。你的文件未被删除。"
