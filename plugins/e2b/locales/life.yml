_version: 2
life.clamped:
  en: "E2B will end sandbox %{id} at %{end}: your plan allows it no longer life. Changes that have not come back by then are lost."
  zh: "E2B 将在 %{end} 结束沙箱 %{id}：你的套餐不允许更长的存活时间。届时尚未取回的改动会丢失。"
life.not_deleted:
  en: "An E2B sandbox could not be deleted: %{cause}. It expires within %{seconds} s, and the next run tries again."
  zh: "无法删除 E2B 沙箱：%{cause}。它将在 %{seconds} 秒内过期，下次运行会再试。"
life.orphans:
  en: "Deleted E2B sandbox %{id}, left by a run that did not finish."
  zh: "已删除 E2B 沙箱 %{id}，它由一次未完成的运行遗留。"
