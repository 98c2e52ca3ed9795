_version: 2
judge.approved:
  en: "The judge found that you asked for this, and let it write %{paths} once: %{subject}"
  zh: "评判模型认定这是你要求的操作，已允许它写入 %{paths} 一次：%{subject}"
judge.approval_unrecorded:
  en: "The judge approves nothing that it cannot record: %{fault}"
  zh: "无法记录，因此评判模型不作批准：%{fault}"
