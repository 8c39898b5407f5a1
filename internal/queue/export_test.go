package queue

var TakeJobs = takeJobs
