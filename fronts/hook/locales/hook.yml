_version: 2
hook.changed:
  en: "Changed %{path}. Its earlier version is in %{backup}."
  zh: "已修改 %{path}，原文件保存在 %{backup}。"
hook.codex_trust:
  en: "Codex runs a hook only once you have trusted it: start Codex and review them."
  zh: "Codex 只运行你已信任的钩子：请启动 Codex 并确认。"
hook.created:
  en: "Created %{path}."
  zh: "已创建 %{path}。"
hook.nothing_to_change:
  en: "Nothing had to change."
  zh: "无需修改。"
hook.verdict:
  en: "verdict: %{conclusion}"
  zh: "结论：%{conclusion}"
