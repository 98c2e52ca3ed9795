_version: 2
goal.none:
  en: There is no goal.
  zh: 没有目标。
goal.none_open:
  en: this session has no open goal
  zh: 此会话没有未完成的目标
goal.how:
  en: Set one with `/goal OBJECTIVE`, or choose its session with --continue.
  zh: 用 `/goal 目标` 设定一个，或用 --continue 选择它所在的会话。
goal.shown:
  en: "Goal: %{objective}\nAfter %{round} of %{rounds} rounds it is %{phase}."
  zh: "目标：%{objective}\n已开始 %{round}/%{rounds} 轮，%{phase}。"
goal.active:
  en: active
  zh: 进行中
goal.paused:
  en: paused
  zh: 已暂停
goal.complete:
  en: complete
  zh: 已完成
goal.blocked:
  en: "blocked: %{why}"
  zh: "受阻：%{why}"
