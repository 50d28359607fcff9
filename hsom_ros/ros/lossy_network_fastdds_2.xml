<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS settings for nodes on several machines. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <!-- A datagram of 64 kB is lost with any one of its 45 IP fragments, so keep to one. -->
  <participant profile_name="hsom_participant" is_default_profile="true">
    <rtps>
      <propertiesPolicy>
        <properties>
          <property>
            <name>fastdds.max_message_size</name>
            <value>1400</value>
          </property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
  <!-- By default a lost message is noticed after 3 s, when a stream's queue has overflowed. -->
  <data_writer profile_name="hsom_writer" is_default_profile="true">
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>20000000</nanosec>
      </heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
