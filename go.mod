module github.com/workpool/workpool

go 1.25
