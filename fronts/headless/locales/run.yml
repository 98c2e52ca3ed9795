_version: 2
run.accepted:
  en: "Accepted. The next turn is compared with the files as they are now."
  zh: "已接受。下一轮将以当前文件为基准。"
run.cache_breaks:
  en: "cache breaks: %{causes}"
  zh: "缓存失效：%{causes}"
run.error:
  en: "Error: %{text}"
  zh: "错误：%{text}"
run.hint:
  en: "Hint: %{text}"
  zh: "建议：%{text}"
run.interrupted:
  en: "Interrupted. Go on with --continue."
  zh: "已中断。可用 --continue 继续。"
run.no_price:
  en: "price unknown"
  zh: "价格未知"
run.note:
  en: "Note: %{text}"
  zh: "提示：%{text}"
run.session:
  en: "session: %{id}"
  zh: "会话：%{id}"
run.undo:
  en: "undo: jackline undo (jackline diff shows the changes)"
  zh: "撤销：jackline undo（jackline diff 可查看更改）"
run.usage:
  en: "usage: %{input} tokens in (%{cached}% cached), %{output} out, %{cost}"
  zh: "用量：输入 %{input} 个 token（缓存命中 %{cached}%），输出 %{output} 个，%{cost}"
run.aside:
  en: "; of that, %{purpose}: %{tokens} tokens, %{cost}"
  zh: "；其中 %{purpose}：%{tokens} 个 token，%{cost}"
run.verdict:
  en: "verdict: %{conclusion}"
  zh: "结论：%{conclusion}"
