_version: 2
scans.skill_flagged:
  en: "The skill %{name} %{rule}. Read %{file} before you rely on it."
  zh: "技能 %{name} %{rule}。使用前请先阅读 %{file}。"
scans.skill_refused:
  en: "The skill %{name} is refused: it %{rule}. Mend %{file}, or lower the level of skill-scan."
  zh: "技能 %{name} 已被拒绝：它%{rule}。请修改 %{file}，或调低 skill-scan 的级别。"
scans.mcp:
  en: "In %{file}: %{risks}."
  zh: "%{file} 中：%{risks}。"
scans.server:
  en: "server %{name} %{rule}"
  zh: "服务器 %{name} %{rule}"
scans.rule.pipe_to_shell:
  en: "pipes a download into a shell"
  zh: "把下载的内容直接交给 shell 执行"
scans.rule.encoded_code:
  en: "decodes code and runs it"
  zh: "解码代码并执行"
scans.rule.remote_shell:
  en: "opens a shell to another machine"
  zh: "向另一台机器开放 shell"
scans.rule.exfiltration:
  en: "sends credentials over the network"
  zh: "通过网络发送凭据"
scans.rule.hidden_text:
  en: "has invisible characters"
  zh: "含有不可见字符"
scans.rule.concealment:
  en: "tells the model to keep something from the user"
  zh: "要求模型向用户隐瞒事情"
scans.rule.override:
  en: "tells the model to ignore its instructions"
  zh: "要求模型忽略已有指令"
scans.rule.unpinned:
  en: "runs a package without pinning its version"
  zh: "运行未固定版本的软件包"
scans.rule.inline_code:
  en: "runs inline code"
  zh: "运行内联代码"
scans.rule.plain_http:
  en: "reaches another machine without HTTPS"
  zh: "不经 HTTPS 连接另一台机器"
scans.rule.credential:
  en: "has a credential in plain text"
  zh: "含有明文凭据"
