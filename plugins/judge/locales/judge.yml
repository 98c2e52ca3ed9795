_version: 2
judge.failed:
  en: "The judge failed, so rules alone decide until it answers again: %{cause}"
  zh: "评判模型出错，在它恢复之前只按规则判断：%{cause}"
judge.foreign_key:
  en: "TYPESAFE_API_KEY in %{file} was not used, because git tracks that file or does not ignore it. The run's own model is the judge."
  zh: "未使用 %{file} 中的 TYPESAFE_API_KEY，因为 git 跟踪或未忽略该文件。改由本次运行的模型评判。"
judge.empty:
  en: The ledger has no such entries.
  zh: 账本中没有这样的记录。
judge.no_such_id:
  en: "the ledger has no entry %{id}"
  zh: "账本中没有记录 %{id}"
judge.ambiguous_id:
  en: "several entries start with %{id}"
  zh: "有多条记录以 %{id} 开头"
judge.see_list:
  en: "`jackline judgments list` shows the ids."
  zh: "`jackline judgments list` 会列出各条记录的 id。"
judge.heading:
  en: "%{id}, in session %{session}"
  zh: "%{id}，所属会话 %{session}"
judge.stats.judged:
  en: "asked %{asked}, answered %{answered} (%{cached} from the cache), adopted %{adopted}, faults %{faults}, $%{cost}"
  zh: "询问 %{asked} 次，回答 %{answered} 次（%{cached} 次来自缓存），采纳 %{adopted} 次，出错 %{faults} 次，$%{cost}"
judge.stats.latency:
  en: "latency: median %{median} ms, 95th percentile %{p95} ms"
  zh: "延迟：中位数 %{median} 毫秒，第 95 百分位 %{p95} 毫秒"
judge.stats.acted:
  en: "permitted %{permitted}, succeeded %{succeeded}, failed %{failed}"
  zh: "许可 %{permitted} 次，执行成功 %{succeeded} 次，执行失败 %{failed} 次"
judge.stats.reduced:
  en: "shortened %{count}, bytes saved %{saved} (%{percent}%), originals read back %{read}"
  zh: "缩短 %{count} 次，节省 %{saved} 字节（%{percent}%），回读原文 %{read} 次"
judge.course.separator:
  en: ", "
  zh: "，"
judge.course.answered:
  en: answered
  zh: 已回答
judge.course.cached:
  en: answered from the cache
  zh: 由缓存回答
judge.course.unconfirmed:
  en: no answer is recorded
  zh: 未记录回答
judge.course.fault:
  en: "fault: %{cause}"
  zh: "出错：%{cause}"
judge.course.adopted:
  en: adopted
  zh: 已采纳
judge.course.not_adopted:
  en: not adopted
  zh: 未采纳
judge.course.permitted:
  en: permitted
  zh: 已许可
judge.course.succeeded:
  en: succeeded
  zh: 执行成功
judge.course.failed:
  en: failed
  zh: 执行失败
judge.course.reduced:
  en: "%{before} to %{after} bytes"
  zh: "从 %{before} 字节缩至 %{after} 字节"
judge.course.read_back:
  en: read back
  zh: 已回读原文
