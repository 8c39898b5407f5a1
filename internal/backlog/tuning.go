package backlog

import "time"

const (
	// spanJobs is how many blocked jobs a span sums up. A due job has its whole span read again, and each walk visits every span.
	spanJobs = 256
	// firstProbe is how many jobs are read where a need has come to be met. One key or group seldom frees more, and each further page is four times as long.
	firstProbe = 4
	// sweepInterval is how often sweepJobs of the passed jobs are read again for no known reason. That finds what others
	// have changed among them: a retry, a hand-back, a finished parent, a late commit.
	sweepInterval = 250 * time.Millisecond
	sweepJobs     = 1000
	// longestRead is the most jobs that one query covers, and the most that a walk reads before it lets those that
	// it has found be claimed.
	longestRead = 16384
	// surveyPerQueue is how long a survey is used for each queue in it. A survey costs about a tenth of that,
	// so many queues add a share to the work, and not a cost to every claim.
	surveyPerQueue = time.Millisecond
	// A claim that loses contendedJobs to other workers makes the walks of the next contendedTime look past their
	// claims first. Fewer jobs cost less to read for nothing than that look does.
	contendedJobs = 32
	contendedTime = 2 * time.Second
)
