_version: 2
hazard:
  folder:
    en: "   in %{folder}"
    zh: "   目录：%{folder}"
  elsewhere:
    en: "   on another machine or in a container"
    zh: "   在另一台机器或容器中"
  via:
    en: "   through %{programs}"
    zh: "   经由：%{programs}"
  writes:
    en: "   writes %{path}"
    zh: "   写入：%{path}"
  loses:
    en: "   could destroy %{what} [%{family}]"
    zh: "   可能销毁：%{what} [%{family}]"
  rule:
    en: "   rule: %{rule}"
    zh: "   规则：%{rule}"
  instead:
    en: "   instead: %{text}"
    zh: "   替代做法：%{text}"
  guessed:
    en: "This is not valid shell, so it was only split into commands."
    zh: "这不是有效的 shell 语法，因此只按命令做了拆分。"
  passes:
    en: "No hazard: it would pass."
    zh: "没有危险：会放行。"
  held:
    en: "Hazard: it needs a person's approval, or %{flag}"
    zh: "危险：需要有人批准，或使用 %{flag}"
  advised:
    en: "Hazard: it would run with a warning, because hazard-guard is set to advise."
    zh: "危险：hazard-guard 设为 advise，因此会执行并给出警告。"
  "off":
    en: "Hazard: it would run, because hazard-guard is off."
    zh: "危险：hazard-guard 已关闭，因此会执行。"
