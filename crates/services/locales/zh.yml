# A receipt is stored in English, so its fixed phrases are their own keys.
"changed": 已更改
"checks": 检查
"tests": 测试
"refuted": 不实声明
"notes": 备注
"blocked": 已拦截
"not merged": 未合并
"stopped jobs": 已停止的任务
"not covered": 未覆盖
"passed": 通过
"passed on a second try, so it is flaky": 重试后通过，结果不稳定
"FAILED": 失败
"TIMED OUT": 超时
"fails as it did at the start": 与开始时一样失败
"ran no tests": 未运行任何测试
"cannot start": 无法启动
"a check fails": 有检查未通过
"a check timed out": 有检查超时
"the answer claims what is not so": 回答中的声明与事实不符
"tests or checks were weakened": 测试或检查被削弱
"the checks pass on the final files": 最终文件通过了检查
"no file changed": 没有文件被更改
"the only failures are old ones": 仅有原先就存在的失败
"a check cannot start": 有检查无法启动
"no test ran": 没有运行任何测试
"the turn ended before its checks": 本轮在检查前已结束
"no check was found; name one with --check": 未找到检查；可用 --check 指定
"only documents changed, so no check was run": 仅更改了文档，因此未运行检查
"a slow check was left for /verify": 较慢的检查留待 /verify 运行
"this profile runs no checks": 此配置不运行检查
"new": 新增
"deleted": 已删除
"and %{count} more": "另有 %{count} 项"
"stopped": 已停止
"failed": 未通过
"needs-review": 需要审查
"verified": 已验证
"unchanged": 无更改
"unverified": 未验证
"some changes did not come back from the sandbox": 部分更改未能从沙箱带回
"files were changed here while the checks ran in the sandbox": 沙箱中运行检查期间，本机文件已被更改
