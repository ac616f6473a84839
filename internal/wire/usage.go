package wire

import (
	berthv1 "github.com/berth/berth/api/berth/v1"
	"github.com/berth/berth/report"
)

// EncodeUsageReport converts a report of usage.
func EncodeUsageReport(r report.UsageReport) *berthv1.GetUsageResponse {
	rows := Each(r.Usage, func(u report.Usage) *berthv1.Usage {
		return &berthv1.Usage{Owner: u.Owner, Team: u.Team, Job: u.Job, JobId: u.JobID, Start: EncodeTime(u.Start), Hours: u.Hours, Share: u.Share}
	})
	return &berthv1.GetUsageResponse{Usage: rows, Since: EncodeTime(r.Since), Until: EncodeTime(r.Until), Step: EncodeDuration(r.Step), Notes: r.Notes}
}

// DecodeUsageReport is the inverse of [EncodeUsageReport].
func DecodeUsageReport(m *berthv1.GetUsageResponse) report.UsageReport {
	rows := Each(m.GetUsage(), func(u *berthv1.Usage) report.Usage {
		return report.Usage{Owner: u.Owner, Team: u.Team, Job: u.Job, JobID: u.JobId, Start: DecodeTime(u.Start), Hours: mapped(u.Hours), Share: u.Share}
	})
	return report.UsageReport{
		Usage: listed(rows), Since: DecodeTime(m.GetSince()), Until: DecodeTime(m.GetUntil()), Step: m.GetStep().AsDuration(), Notes: listed(m.GetNotes()),
	}
}
