-- The IANA release with which the instants of the activity and its ranges were calculated, if it is known.
ALTER TABLE activities ADD zone_release text;
